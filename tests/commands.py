"""Running `foldline` as a user does, and tracing what it does on the network."""

import ipaddress
import re
import shutil
import subprocess
import sys

FOLDLINE = [sys.executable, "-m", "foldline"]

_NAMESPACE = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
_CALLS = "connect,sendto,sendmsg,sendmmsg,bind"


def foldline(*arguments, prefix=(), **options):
    command = [*prefix, *FOLDLINE, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=900, **options)


def isolated():
    """What to put before a command to run it where only loopback exists. Empty if that cannot be done."""
    possible = shutil.which("unshare") and not subprocess.run([*_NAMESPACE, "true"]).returncode
    return _NAMESPACE if possible else []


def traced(log):
    """The same, and also logging the network calls of every process. Empty if that cannot be done."""
    tracer = ["strace", "--follow-forks", "--seccomp-bpf", "-qq", f"--trace={_CALLS}", "-s0", "-o", str(log)]
    return [*isolated(), *tracer] if isolated() and shutil.which("strace") else []


def addresses(log):
    """(process, call, address) for each traced call that names an internet address."""
    found = []
    for line in log.read_text().splitlines():
        for text in re.findall(r'(?:inet_addr\(|inet_pton\(AF_INET6, )"([^"]+)"', line):
            process, call = re.match(r"(\d+)\s+(?:<\.\.\. )?(\w+)", line).groups()
            address = ipaddress.ip_address(text)
            found.append((int(process), call, getattr(address, "ipv4_mapped", None) or address))
    return found
