from tests.connect.conftest import mariadb, mysql

__all__ = ["mariadb", "mysql"]
