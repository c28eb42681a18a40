"""Secrets of awkward shapes, in each kind of place that a configuration has for one."""

import random
import re
import string

VARIABLES = ("APIKEY", "API_KEY", "AWS_SECRET_ACCESS_KEY", "PGPASSWORD", "DB_PASS", "MYSQL_PWD", "vaultToken", "KEY")
VARIABLES += ("BASIC_AUTH", "OTEL_EXPORTER_OTLP_HEADERS", "CLIENT_CREDENTIALS", "SENTRY_DSN", "ssh.passphrase")
FLAGS = ("oidc-client-secret", "storage-driver-password", "api-token", "apikey", "signing-key", "manifest-url-header")
PROXIES = ("HTTPS_PROXY", "http_proxy", "ALL_PROXY")
# What an operator needs to see, next to the secrets.
READABLE = {
    "tls-private-key-file": "/etc/kubernetes/pki/own.key",
    "token-auth-file": "/etc/kubernetes/pki/tokens",
    "kubelet-client-key": "/etc/kubernetes/pki/client",
    "enable-bootstrap-token-auth": "false",
    "service-account-max-token-expiration": "48h",
    "oidc-issuer-url": "https://login.example.com:8443/realm",
}


class Planter:
    """Each secret has several marks, so that a part of one is found too."""

    def __init__(self, seed):
        self.random = random.Random(seed)

    def secret(self, between=("", "/", "+", "=", "@", "%", ":", ",", "#", "&", " ", "'", '"', "\\", "$", ": ", "é")):
        count = self.random.choice((1, 2, 3, 12))  # The longest is folded in YAML.
        marks = ["zq" + "".join(self.random.choices(string.ascii_letters, k=6)) for _ in range(count)]
        return self.random.choice(("", "", "/")) + "".join(mark + self.random.choice(between) for mark in marks) + "zq0"

    def url(self, schemes=("http://", "socks5://", "")):
        password = self.secret(("@", "/", "%", "%40", ":", "#", "?", "!", ",", "=", ""))
        return f"{self.random.choice(schemes)}me:{password}@127.0.0.1:9"

    def variables(self):
        found = {name: self.secret() for name in self.random.sample(VARIABLES, 4)}
        found |= {self.random.choice(PROXIES): self.url(), "DATABASE": self.url()}
        found["HOOK"] = f"https://127.0.0.1:9/a?b=c&apikey={self.secret(('', '%2F'))}"
        return [{"name": name, "value": value} for name, value in found.items()]

    def flags(self):
        found = {name: self.secret() for name in self.random.sample(FLAGS, 3)} | {"upstream": self.url()}
        return [{"name": name, "value": value} for name, value in found.items()]

    def words(self):
        return [f"--{flag['name']}={flag['value']}" for flag in self.flags()]

    def sidecar(self):
        return {
            "name": "sidecar",
            "image": "busybox",
            "command": ["sh", "-c", f"PASSWORD={self.secret(('/', '+'))} run --token {self.secret(('/', '='))}"],
            "args": [*self.words(), "--password", self.secret()],
            "env": self.variables(),
            "livenessProbe": {
                "httpGet": {"port": 9, "httpHeaders": [{"name": "X-Login", "value": self.secret()}]},
            },
        }

    def kubelet(self):
        return {"staticPodURL": self.url(["https://"]), "staticPodURLHeader": {"X-Login": [self.secret()]}}


def leaks(text):
    """The lines that have a part of a secret."""
    return [line for line in text.splitlines() if re.search(r"zq([A-Za-z]{6}|0)", line)]
