"""The server's options. Validation rejects plain HTTP on any address but loopback."""

import ipaddress
import ssl
from dataclasses import dataclass
from pathlib import Path

from cryptography import x509

from cervirisk.clinic.stores.location import ClinicLocation
from cervirisk.errors import InputError, quote_text

REQUESTS_PER_MINUTE = 12_000
SIGN_INS_PER_MINUTE = 300
_LOOPBACK_HOSTS = ("localhost", "127.0.0.1", "::1")


def _is_restricted_network(text: str) -> bool:
    """Return whether `text` is an IP address or a network that excludes some addresses."""
    try:
        return ipaddress.ip_network(text).prefixlen > 0
    except ValueError:
        return False


@dataclass(frozen=True)
class ServerOptions:
    location: ClinicLocation
    model: str | None = None
    host: str = "127.0.0.1"
    port: int = 8000
    workers: int = 1
    tls_cert: Path | None = None
    tls_key: Path | None = None
    proxies: tuple[str, ...] = ()
    hostnames: tuple[str, ...] = ()
    idle_minutes: float = 15
    rate_limit: int | None = None

    @property
    def is_loopback(self) -> bool:
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return self.host == "localhost"

    @property
    def is_secure(self) -> bool:
        return bool(self.tls_cert or self.proxies)

    @property
    def idle_timeout(self) -> float:
        """The session's idle timeout, in seconds."""
        return self.idle_minutes * 60

    @property
    def requests_per_minute(self) -> int | None:
        """The rate limit. A loopback-only server has none by default."""
        return self.rate_limit or (REQUESTS_PER_MINUTE if self.is_secure else None)

    def get_public_hostnames(self) -> list[str]:
        """Return `hostnames` if given, or else the certificate's subject alternative names."""
        if self.hostnames or not self.tls_cert:
            return [name.lower() for name in self.hostnames]
        certificate = x509.load_pem_x509_certificates(self.tls_cert.read_bytes())[0]
        try:
            extension = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName)
        except x509.ExtensionNotFound:
            return []
        return [str(name.value).lower() for name in extension.value]

    def get_allowed_hosts(self) -> list[str]:
        """Return the names that a request's Host header may have."""
        hosts = [*self.get_public_hostnames(), *_LOOPBACK_HOSTS]
        if self.is_loopback:
            hosts.append(self.host)
        return hosts

    def validate(self) -> None:
        """Raise InputError if the options are inconsistent or insecure."""
        if bool(self.tls_cert) != bool(self.tls_key):
            raise InputError("--tls-cert and --tls-key go together. Give both.")
        if not self.is_secure and (not self.is_loopback or self.hostnames):
            raise InputError(
                "Beyond this machine, health data must travel over TLS. Give --tls-cert and --tls-key, "
                "or declare the TLS proxy in front of this server with --behind-proxy."
            )
        for proxy in self.proxies:
            if not _is_restricted_network(proxy):
                raise InputError(
                    f"--behind-proxy needs the proxy's own address or network, not {quote_text(proxy)}."
                )
        self._validate_certificate()
        for name in self.hostnames:
            if "/" in name or name.count(":") == 1:
                raise InputError(
                    f"--hostname is a name alone, such as clinic.example.org, not {quote_text(name)}."
                )
        if (self.proxies or not self.is_loopback) and not self.get_public_hostnames():
            raise InputError("Give --hostname: the name by which phones reach this server.")

    def _validate_certificate(self) -> None:
        for option_name, path in (("--tls-cert", self.tls_cert), ("--tls-key", self.tls_key)):
            if path and not path.exists():
                raise InputError(f"{option_name} names {path}, but there is no such file.")
        if not self.tls_cert:
            return
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(self.tls_cert, self.tls_key, password="")
        except OSError as error:
            raise InputError(
                f"{self.tls_cert} and {self.tls_key} are not a PEM certificate and its unencrypted key: {error}"
            ) from error
