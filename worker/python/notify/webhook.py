"""Posts its input to the URL in the variable that its argument names.

muster-agent is static and has no TLS, so it runs this with `python -c`. No message quotes the URL.
"""

import http.client
import os
import socket
import sys
import time
import urllib.error
import urllib.parse
import urllib.request

PAUSES = (1, 2, 4, 0)


def post(url: str, body: bytes) -> None:
    # With no handler for redirects, which urllib would follow with a GET that says nothing.
    opener = urllib.request.OpenerDirector()
    if urllib.parse.urlsplit(url).hostname not in ("localhost", "127.0.0.1", "::1"):
        opener.add_handler(urllib.request.ProxyHandler())
    opener.add_handler(urllib.request.HTTPHandler())
    opener.add_handler(urllib.request.HTTPSHandler())
    opener.add_handler(urllib.request.UnknownHandler())
    opener.add_handler(urllib.request.HTTPErrorProcessor())
    opener.add_handler(urllib.request.HTTPDefaultErrorHandler())
    headers = {"Content-Type": "application/json", "User-Agent": "muster"}
    opener.open(urllib.request.Request(url, body, headers), timeout=20).close()


def main(name: str) -> str:
    """Tries again only if the server has surely not taken it. Returns why it was not sent."""
    url, body = os.environ.get(name, "").strip(), sys.stdin.buffer.read()
    if not url:
        return name + " is not set"
    for pause in PAUSES:
        try:
            post(url, body)
        except urllib.error.HTTPError as error:
            why = f"the server answered {error.code}"
            if error.code not in (429, 503):
                break
        except urllib.error.URLError as error:
            why = str(error.reason)
            if not isinstance(error.reason, (ConnectionRefusedError, socket.gaierror)):
                break
        except (ValueError, http.client.InvalidURL):
            return name + " holds no URL that can be used"
        except (OSError, http.client.HTTPException) as error:
            return f"the server gave no answer ({type(error).__name__})"
        else:
            return ""
        time.sleep(pause)
    return why


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]) or None)
