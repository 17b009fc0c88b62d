from tests.connect.conftest import connect, mariadb, mysql  # noqa: F401
