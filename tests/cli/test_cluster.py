"""Where the coordinator would listen. Names are not looked up, and nothing is opened."""

import socket

import jax
import pytest

from jaxevo.cli.cluster import join
from jaxevo.errors import UsageError

HOSTS = {
    "node0": ["127.0.1.1"],
    "node1": ["192.0.2.1"],
    "node2": ["127.0.1.1", "fe80::1%eth0"],
    "node3": ["::1"],
    "localhost": ["127.0.0.1"],
}


@pytest.fixture
def bind_address(monkeypatch):
    def look_up(name, *_, **__):
        if name not in HOSTS:
            raise socket.gaierror("Name or service not known")
        return [(None, None, None, "", (address, 0)) for address in HOSTS[name]]

    def chosen(coordinator):
        join(False, coordinator, 2, 0)
        return options["coordinator_bind_address"]

    options = {}
    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    monkeypatch.setattr(jax.distributed, "initialize", lambda *_, **given: options.update(given))
    monkeypatch.setattr(jax.config, "update", lambda *_: None)
    monkeypatch.delenv("JAX_COORDINATOR_BIND_ADDRESS", raising=False)
    return chosen


@pytest.mark.parametrize("name", ["node0", "node2", "node3"])
def test_a_name_that_is_loopback_here_listens_where_others_reach_it(bind_address, capsys, name):
    assert bind_address(f"{name}:7701") is None
    assert "every interface" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["node1", "192.0.2.1", "localhost", "127.0.0.1", "[::1]"])
def test_any_other_address_is_the_only_one(bind_address, name):
    assert bind_address(f"{name}:7701") == f"{name}:7701"


def test_the_setting_of_jax_is_left_to_jax(bind_address, monkeypatch):
    monkeypatch.setenv("JAX_COORDINATOR_BIND_ADDRESS", "192.0.2.7:7701")
    assert bind_address("node1:7701") is None


@pytest.mark.parametrize("coordinator", ["nod0:7701", "node1", "node1:", ":7701", "node1:77010"])
def test_a_mistaken_address_is_refused(bind_address, coordinator):
    with pytest.raises(UsageError, match="--coordinator"):
        bind_address(coordinator)
