import pytest

from deskhand.web.addresses import is_plainly_private, is_private

PRIVATE = """127.0.0.1 127.9.9.9 0.0.0.0 10.1.2.3 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 192.0.0.192
    224.0.0.1 255.255.255.255 :: ::1 fe80::1%eth0 fd00::1 fec0::1 ff02::1 ::ffff:10.0.0.1 ::127.0.0.1
    64:ff9b::10.0.0.1 64:ff9b:1::1 2002:7f00:1::"""
PUBLIC = "11.0.0.1 172.32.0.1 100.128.0.1 2a00::1 ::ffff:11.0.0.1 64:ff9b::11.0.0.1"


@pytest.mark.parametrize("address", [*PRIVATE.split(), *PUBLIC.split()])
def test_only_ordinary_public_addresses_are_not_private(address):
    assert is_private(address) == (address in PRIVATE.split())


def test_localhost_is_private_without_a_look_up():
    hosts = ["localhost", "app.localhost", "notlocalhost", "localhost.example"]
    assert [is_plainly_private(host) for host in hosts] == [True, True, False, False]
