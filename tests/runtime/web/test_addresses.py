"""The rule alone: nothing here opens a socket."""

from ipaddress import IPv6Address, ip_address

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ptc_runtime.web.addresses import is_listed, is_public

PRIVATE = """127.0.0.1 0.0.0.0 10.1.2.3 172.16.0.1 192.168.1.1 169.254.169.254 100.100.100.200 192.0.0.192
168.63.129.16 224.0.0.1 255.255.255.255 :: ::1 fe80::1%1 fd00:ec2::254 fec0::1 ff0e::1 ::127.0.0.1
::ffff:10.0.0.1 64:ff9b::a00:1 64:ff9b:1::1 2002:7f00:1:: 2001::1"""


@pytest.mark.parametrize("address", PRIVATE.split())
def test_private_addresses(address):
    assert not is_public(ip_address(address))


@pytest.mark.parametrize("address", ["93.184.216.34", "172.32.0.1", "2606:2800:220:1::1"])
def test_public_addresses(address):
    assert is_public(ip_address(address))


@given(st.ip_addresses(v=4), st.sampled_from(["::ffff:{}", "64:ff9b::{}"]))
def test_an_address_inside_ipv6_is_judged_as_itself(address, form):
    assert is_public(IPv6Address(form.format(address))) == is_public(address)


@pytest.mark.parametrize(
    ("host", "entry", "listed"),
    [
        ("example.com", " Example.COM ", True),
        ("example.com", "https://example.com/", True),
        ("example.com", "example.com:80", True),
        ("example.com", "example.com:8080", False),
        ("docs.example.com", "example.com", False),
        ("docs.example.com", "*.example.com", True),
        ("badexample.com", "*.example.com", False),
        ("example.com.other.test", "*.com", False),
        ("10.2.3.4", "10.0.0.0/8", True),
        ("10.2.3.4", "10.2.*", True),
        ("10.2.other.test", "10.2.*", False),
        ("11.2.3.4", "10.0.0.0/8", False),
        ("::1", "::1", True),
        ("::1", "[::1]:80", True),
        ("::1", "127.0.0.0/8", False),
    ],
)
def test_entries(host, entry, listed):
    assert is_listed(host, 80, [entry]) == listed
