from tests.connect.conftest import connect  # noqa: F401
