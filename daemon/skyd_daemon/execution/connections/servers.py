"""The servers that the user lets tests connect to, and the addresses by which a connection is matched with them."""

import ipaddress
import os
import socket
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from skyd_protocol.context import host_and_port, is_socket_path
from skyd_protocol.errors import BadProblem

Ip = ipaddress.IPv4Address | ipaddress.IPv6Address

NAME_FILES = ("/etc/hosts", "/etc/services")
"""What a sandbox must show for names to resolve as they do outside it."""
RESOLVER_VARIABLES = {"RES_OPTIONS": "use-vc"}
"""Makes the C library look up any other name over TCP, where `name_server` answers."""


@dataclass(frozen=True)
class Servers:
    """The servers as the user named them."""

    hosts_and_ports: tuple[tuple[str, int], ...]
    paths: frozenset[str]
    """The real paths of Unix sockets."""

    @classmethod
    def parse(cls, addresses: Iterable[str], hidden: Sequence[str]) -> "Servers":
        """Raise `InvalidParams` for a malformed address, and `BadProblem` for a socket within a `hidden` path."""
        hosts_and_ports = []
        paths = set()
        for address in addresses:
            if not is_socket_path(address):
                hosts_and_ports.append(host_and_port(address))
                continue
            path = os.path.realpath(address)
            if any(Path(path).is_relative_to(folder) for folder in hidden):
                raise BadProblem(f"Tests may not connect to {address}, which is among skyd's own files or your keys.")
            if os.path.isdir(path):
                raise BadProblem(f"{address} is a folder. Name the socket in it, such as .s.PGSQL.5432.")
            paths.add(path)
        return cls(tuple(hosts_and_ports), frozenset(paths))

    @property
    def are_any(self) -> bool:
        return bool(self.hosts_and_ports or self.paths)

    def resolve(self) -> "Addresses":
        """Look the hosts up, which may block. Raise `BadProblem` if one is unknown."""
        names: dict[str, list[Ip]] = {"localhost": [parse_ip("127.0.0.1")]}
        endpoints = set()
        for host, port in self.hosts_and_ports:
            try:
                found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
            except (OSError, UnicodeError) as error:
                raise BadProblem(f"Cannot find {host}, which the tests may connect to: {error}.") from error
            ips = list(dict.fromkeys(parse_ip(str(address[0])) for *_, address in found))
            names[host.lower().rstrip(".")] = ips
            endpoints |= {(ip, port) for ip in ips}
        return Addresses(frozenset(endpoints), self.paths, names)


@dataclass(frozen=True)
class Addresses:
    """Where the servers are, for as long as one runner lives."""

    endpoints: frozenset[tuple[Ip, int]]
    paths: frozenset[str]
    names: Mapping[str, Sequence[Ip]]


def parse_ip(address: str | bytes) -> Ip:
    """An IPv4 address is the same address when an IPv6 socket writes it."""
    ip = ipaddress.ip_address(address)
    if isinstance(ip, ipaddress.IPv6Address) and ip.ipv4_mapped:
        return ip.ipv4_mapped
    return ip
