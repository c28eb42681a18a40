"""Certificates as other tools make them. None has a key identifier."""

from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from ipaddress import ip_address

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, ed25519
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

SERVER, CLIENT = x509.ExtendedKeyUsageOID.SERVER_AUTH, x509.ExtendedKeyUsageOID.CLIENT_AUTH


@dataclass(frozen=True)
class Issued:
    certificate: x509.Certificate
    key: object

    @property
    def pem(self):
        return self.certificate.public_bytes(Encoding.PEM)

    @property
    def key_pem(self):
        return self.key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())


def issue(name, ca=None, *usages, key=None, address="127.0.0.1", days=(-1, 9)):
    """A CA if it has no usages."""
    key = key or ec.generate_private_key(ec.SECP256R1())
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
    issuer, signer = (ca.certificate.subject, ca.key) if ca else (subject, key)
    dates = [datetime.now(timezone.utc) + timedelta(days=day) for day in days]
    builder = x509.CertificateBuilder(issuer, subject, key.public_key(), x509.random_serial_number(), *dates)
    builder = builder.add_extension(x509.BasicConstraints(ca=not usages, path_length=None), critical=True)
    if usages:
        builder = builder.add_extension(x509.ExtendedKeyUsage(usages), critical=False)
        builder = builder.add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address(address))]), False)
    return Issued(builder.sign(signer, None if isinstance(signer, ed25519.Ed25519PrivateKey) else hashes.SHA256()), key)


# Run on a machine, with joinctl's own Python: gives the named files' certificates this many more days, by the CA there.
_REDATE = """
import base64, re, sys
from datetime import datetime, timedelta, timezone
from pathlib import Path
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization as s

def redated(pem):
    old, now = x509.load_pem_x509_certificate(pem), datetime.now(timezone.utc)
    stem = {"CN=kubernetes": "ca", "CN=etcd-ca": "etcd/ca"}.get(old.issuer.rfc4514_string(), "front-proxy-ca")
    key = s.load_pem_private_key(Path(sys.argv[1], stem + ".key").read_bytes(), None)
    dates = [now + timedelta(days=float(days)) for days in sys.argv[2].split()]
    new = x509.CertificateBuilder(old.issuer, old.subject, old.public_key(), 7, *dates, list(old.extensions))
    return new.sign(key, hashes.SHA256()).public_bytes(s.Encoding.PEM)

for path in map(Path, sys.argv[3:]):
    text = re.sub(rb"(?s)-----BEGIN CERTIFICATE.+?END CERTIFICATE-----\\n", lambda m: redated(m[0]), path.read_bytes())
    embedded = rb"(?<=client-certificate-data: )\\S+"
    path.write_bytes(re.sub(embedded, lambda m: base64.b64encode(redated(base64.b64decode(m[0]))), text))
"""
PKI = "/etc/kubernetes/pki"
STEMS = ("apiserver", "apiserver-etcd-client", "apiserver-kubelet-client", "front-proxy-client")
STEMS += ("etcd/server", "etcd/peer", "etcd/healthcheck-client")
KUBECONFIGS = [f"/etc/kubernetes/{name}.conf" for name in ("admin", "super-admin", "controller-manager", "scheduler")]
LEAVES = [*(f"{PKI}/{stem}.crt" for stem in STEMS), *KUBECONFIGS]


def redate(machine, python, days, *paths, pki=PKI, start=-400):
    machine.run(python, "-c", _REDATE, pki, f"{start} {days}", *paths)


# Prints the certificate with which the API server on this port of 127.0.0.1 calls itself.
LOOPBACK = """
import socket, ssl, sys
with socket.create_connection(("127.0.0.1", int(sys.argv[1]))) as plain:
    tls = ssl._create_unverified_context().wrap_socket(plain, server_hostname="apiserver-loopback-client")
    print(ssl.DER_cert_to_PEM_cert(tls.getpeercert(True)))
"""


ENCRYPTION = """\
apiVersion: apiserver.config.k8s.io/v1
kind: EncryptionConfiguration
resources: [{resources: [secrets], providers: [{aescbc: {keys: [{name: one, secret: c2l4dGVlbiBieXRlcyBhYQ==}]}}]}]
"""
