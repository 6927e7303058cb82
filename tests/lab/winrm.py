"""A WS-Management endpoint for remote shells: real NTLM and message encryption, and WinRM's limits and faults."""

import base64
import os
import re
import select
import ssl
import subprocess
import time
import uuid
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from xml.etree import ElementTree

import spnego

from tests.lab import logon
from tests.lab.caller import Refused

PASSWORD = "correct horse"
_LARGEST = 153600
_TIMED_OUT, _TOO_LARGE, _DENIED, _INVALID = 2150858793, 2150858817, 5, 87
_BOUNDARY, _PROTOCOL = b"--Encrypted Boundary", "application/HTTP-SPNEGO-session-encrypted"
_STREAM = b"\tContent-Type: application/octet-stream\r\n"
_NAMESPACES = (
    'xmlns:s="http://www.w3.org/2003/05/soap-envelope" xmlns:a="http://schemas.xmlsoap.org/ws/2004/08/addressing" '
    'xmlns:r="http://schemas.microsoft.com/wbem/wsman/1/windows/shell" '
    'xmlns:f="http://schemas.microsoft.com/wbem/wsman/1/wsmanfault"'
)


class Fault(Exception):
    pass


def prepare(pc):
    """The accounts, and a certificate for this PC. Gives the TLS context."""
    folder = Path(os.environ["WSLDDP_LAB"], "pcs")
    (folder / "accounts").write_text("".join(f":{name}:{PASSWORD}\n" for name in ("student", "Admin")))
    os.environ["NTLM_USER_FILE"] = str(folder / "accounts")
    key, certificate = (str(folder / f"{pc.hostname}.{kind}") for kind in ("key", "pem"))
    subject = ["-subj", f"/CN={pc.hostname}", "-addext", f"subjectAltName=IP:{pc.port.address}"]
    new_key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", key]
    subprocess.run(
        ["openssl", "req", "-x509", *new_key, *subject, "-out", certificate], check=True, capture_output=True
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    return context


class Connection(BaseHTTPRequestHandler):
    """Its `server` is the Windows."""

    protocol_version = "HTTP/1.1"
    context = None

    def log_message(self, *_):
        pass

    def _answer(self, status, body=b"", **headers):
        lines = [f"HTTP/1.1 {status} -", f"Content-Length: {len(body)}"]
        lines += [f"{name.replace('_', '-')}: {value}" for name, value in headers.items()]
        self.wfile.write("\r\n".join([*lines, "", ""]).encode() + body)

    def _is_authenticated(self):
        """Basic is off, as on Windows. A local account's filtered token looks like a wrong password."""
        scheme, _, token = self.headers.get("Authorization", "").partition(" ")
        challenge = b""
        if scheme == "Negotiate":
            if not self.context or self.context.complete:
                self.context = spnego.server(protocol="ntlm", options=spnego.NegotiateOptions.use_ntlm)
            try:
                challenge = self.context.step(base64.b64decode(token)) or b""
            except spnego.exceptions.SpnegoError:
                self.context = None
        if self.context and self.context.complete and self.server.winrm != "filtered-token":
            return True
        self._answer(401, WWW_Authenticate=f"Negotiate {base64.b64encode(challenge).decode()}".strip())
        return False

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if not self._is_authenticated():
            return None
        encrypted = _PROTOCOL in self.headers.get("Content-Type", "")
        if not body:
            return self._answer(200)
        if not encrypted and not isinstance(self.request, ssl.SSLSocket):
            return self._answer(401, WWW_Authenticate="Negotiate")  # AllowUnencrypted is false
        if encrypted:
            sealed = body.partition(_STREAM)[2].removesuffix(_BOUNDARY + b"--\r\n")
            size = int.from_bytes(sealed[:4], "little")
            body = self.context.unwrap_winrm(sealed[4 : 4 + size], sealed[4 + size :])
        request = ElementTree.fromstring(body)
        try:
            if len(body) > _LARGEST:
                raise Fault(_TOO_LARGE)
            status, inner = (
                200,
                getattr(self, f"_{request.findtext('.//{*}Action').rpartition('/')[2].lower()}")(request),
            )
        except Fault as fault:
            detail = f'<s:Detail><f:WSManFault Code="{fault.args[0]}"/></s:Detail>'
            status, inner = (
                500,
                f"<s:Fault><s:Reason><s:Text>Fault {fault.args[0]}</s:Text></s:Reason>{detail}</s:Fault>",
            )
        header = f"<s:Header><a:RelatesTo>{request.findtext('.//{*}MessageID')}</a:RelatesTo></s:Header>"
        reply = f"<s:Envelope {_NAMESPACES}>{header}<s:Body>{inner}</s:Body></s:Envelope>".encode()
        if not encrypted:
            return self._answer(status, reply, Content_Type="application/soap+xml;charset=UTF-8")
        signature, sealed, _ = self.context.wrap_winrm(reply)
        about = f"\tContent-Type: {_PROTOCOL}\r\n\tOriginalContent: type=application/soap+xml;Length={len(reply)}\r\n"
        parts = [b"", about.encode(), _STREAM + len(signature).to_bytes(4, "little") + signature + sealed]
        kind = f'multipart/encrypted;protocol="{_PROTOCOL}";boundary="Encrypted Boundary"'
        return self._answer(status, (_BOUNDARY + b"\r\n").join(parts) + _BOUNDARY + b"--\r\n", Content_Type=kind)

    @staticmethod
    def _time_out(request):
        return int(re.sub(r"\D", "", request.findtext(".//{*}OperationTimeout")))

    def _take(self, seconds, request):
        """The request's time-out covers every operation, and one that misses it may still have been carried out."""
        time.sleep(min(seconds, self._time_out(request)))
        if seconds > self._time_out(request):
            raise Fault(_TIMED_OUT)

    def _create(self, request):
        self._take(self.server.winrm_delay, request)
        if self.server.winrm == "denied":
            raise Fault(_DENIED)
        self.server.shells[shell := str(uuid.uuid4())] = None
        return f'<r:Selector Name="ShellId">{shell}</r:Selector>'

    def _shell(self, request):
        if (shell := request.findtext(".//{*}Selector")) not in self.server.shells:
            raise Fault(_INVALID)
        return shell

    def _command(self, request):
        line = " ".join(filter(None, (request.findtext(f".//{{*}}{part}") for part in ("Command", "Arguments"))))
        account = "other" if self.context.client_principal.endswith("Admin") else "remote"
        try:
            self.server.shells[self._shell(request)] = logon.spawn(self.server, account, line, (subprocess.PIPE,) * 3)
        except Refused:
            raise Fault(_INVALID) from None
        self._take(self.server.winrm_delay, request)
        return f"<r:CommandId>{uuid.uuid4()}</r:CommandId>"

    def _send(self, request):
        process, stream = self.server.shells[self._shell(request)], request.find(".//{*}Stream")
        try:
            process.stdin.write(base64.b64decode(stream.text or ""))
            process.stdin.close() if stream.get("End") == "true" else process.stdin.flush()
        except (OSError, ValueError):
            raise Fault(_INVALID) from None
        delay, self.server.next_send_delay = self.server.next_send_delay, 0
        self._take(delay or self.server.winrm_delay, request)
        return ""

    def _receive(self, request):
        process = self.server.shells[self._shell(request)]
        # Not the idle command that holds setup's lock, whose polling would use the stall up.
        if self.server.winrm == "stalls" and self.server.counts["changes"] and process.stdin.closed:
            self.server.winrm = "on"
            time.sleep(40)
        streams = {stream: name for name in ("stdout", "stderr") if not (stream := getattr(process, name)).closed}
        if not (ready := select.select(streams, [], [], self._time_out(request))[0]):
            raise Fault(_TIMED_OUT)
        inner = ""
        for stream in ready:
            if data := os.read(stream.fileno(), _LARGEST // 4):
                inner += f'<r:Stream Name="{streams[stream]}">{base64.b64encode(data).decode()}</r:Stream>'
            else:
                stream.close()
        if process.stdout.closed and process.stderr.closed:
            done = "http://schemas.microsoft.com/wbem/wsman/1/windows/shell/CommandState/Done"
            inner += f'<r:CommandState State="{done}"><r:ExitCode>{process.wait()}</r:ExitCode></r:CommandState>'
        return inner

    def _delete(self, request):
        if process := self.server.shells.pop(self._shell(request)):
            process.kill()
        return ""
