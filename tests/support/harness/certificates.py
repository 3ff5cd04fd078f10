"""A private certificate authority, from the openssl command."""

import subprocess
from pathlib import Path


class Authority:
    def __init__(self, folder: Path):
        folder.mkdir()
        self.folder = folder
        self.certificate = folder / "ca.crt"
        self._make("ca")

    def issue(self, names: str = "IP:127.0.0.1") -> tuple[Path, Path]:
        """A server's certificate and key, which replace the last ones."""
        signed = ["-CA", "ca.crt", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE"]
        self._make("tls", *signed, "-addext", f"subjectAltName={names}")
        return self.folder / "tls.crt", self.folder / "tls.key"

    def _make(self, name: str, *options: str) -> None:
        key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
        files = ["-keyout", f"{name}.key", "-out", f"{name}.crt", "-subj", f"/CN={name}"]
        command = ["openssl", "req", "-x509", *key, *files, *options]
        subprocess.run(command, cwd=self.folder, check=True, capture_output=True)
