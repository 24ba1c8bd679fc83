"""Which settings of an env file count as secrets."""

import pytest

from hermit.model.secret_values import named_secrets


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("DB_PRIMARY_PASSWORD", "Zebra9981"),
        ("DB_PASSWORD_PRIMARY", "Zebra9981"),
        ("DBPASS", "Zebra9981"),
        ("SECRETKEY", "Zebra9981"),
        ("ConnectionStrings__Default", "Server=db;Password=Zebra9981;"),
        ("DSN", "host=db password=Zebra9981 port=5432"),
        ("JAVA_OPTS", "-Xmx1g -Ddb.password=Zebra9981"),
    ],
)
def test_a_password_is_found(name, value):
    assert "Zebra9981" in named_secrets([(name, value)])


@pytest.mark.parametrize(
    ("name", "value"),
    [("AUTH_ORIGIN", "http://localhost:3000"), ("PRIMARY_KEY", "customer_id")],
)
def test_a_plain_setting_is_no_secret(name, value):
    assert list(named_secrets([(name, value)])) == []
