import hashlib
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from harness import errors


class Files(BaseHTTPRequestHandler):
    def do_GET(self):
        body = (self.server.folder / self.path.lstrip("/")).read_bytes()
        fault = self.server.fault if self.path == "/b.h5" else None
        self.server.requests.append(self.path)
        if fault in (429, 503) and self.server.requests.count(self.path) == 1:
            self.send_response(fault)
            self.send_header("Retry-After", "2")
            self.end_headers()
            return
        self.send_response(404 if fault == "missing" else 200)
        if fault in (None, "cut", "corrupt", "missing"):
            self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        served = {"cut": body[:100], "closed": body[:100], "corrupt": body[::-1], "long": body * 2}
        self.wfile.write(served.get(fault, body))

    def log_message(self, *_):
        pass


@pytest.fixture
def server(toy):
    """Serves the toy domain's weights on loopback, and takes them away from the domain."""
    shell = toy.shell
    served = shell.folder / "served"
    served.mkdir()
    with ThreadingHTTPServer(("127.0.0.1", 0), Files) as httpd:
        httpd.folder, httpd.fault, httpd.requests = served, None, []
        catalogue = f'[[collection]]\nname = "toy"\nurl = "http://127.0.0.1:{httpd.server_port}/"\n'
        for path in toy.weights:
            body = path.rename(served / path.name).read_bytes()
            catalogue += f'[[collection.files]]\npath = "{path.name}"\nbytes = {len(body)}\n'
            catalogue += f'sha256 = "{hashlib.sha256(body).hexdigest()}"\n'
        shell.env["DXRUN_CATALOGUE"] = str(shell.write("catalogue.toml", catalogue))
        shell.env["DXRUN_CACHE"] = str(shell.folder / "cache")
        threading.Thread(target=httpd.serve_forever, args=[0.01]).start()
        yield httpd
        httpd.shutdown()


def cached(shell):
    return {path.name: path for path in (shell.folder / "cache").rglob("*") if path.is_file()}


def test_a_run_finds_what_was_fetched_and_never_fetches_itself(toy, server):
    assert "`dxrun fetch toy` gets it" in toy.shell("dxrun toy.toml", status=2).stderr
    assert server.requests == []
    toy.shell("dxrun fetch toy")
    toy.shell("dxrun fetch toy")
    toy.shell.run("toy.toml", "seeds.count=2")
    assert server.requests == ["/a.h5", "/b.h5", "/c.h5"]


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("cut", "cut off after 100"),
        ("closed", "cut off after 100"),
        ("corrupt", "checksum"),
        ("long", "longer than"),
        ("missing", "404"),
    ],
)
def test_a_bad_download_leaves_nothing_and_costs_no_other_file(toy, server, fault, message):
    server.fault = fault
    (line,) = errors(toy.shell("dxrun fetch toy", status=1))
    assert "b.h5" in line
    assert message in line
    assert set(cached(toy.shell)) == {"a.h5", "c.h5"}
    server.fault = None
    toy.shell("dxrun fetch toy")
    assert server.requests[3:] == ["/b.h5"]


def test_a_damaged_copy_in_the_cache_is_fetched_again(toy, server):
    toy.shell("dxrun fetch toy")
    cached(toy.shell)["c.h5"].write_text("damaged")
    assert "is damaged; `dxrun fetch toy`" in toy.shell("dxrun toy.toml", status=2).stderr
    toy.shell("dxrun fetch toy")
    assert cached(toy.shell)["c.h5"].read_bytes() == (server.folder / "c.h5").read_bytes()


@pytest.mark.parametrize("status", [429, 503])
def test_a_busy_host_is_asked_again_when_it_says(toy, server, status):
    server.fault = status
    assert "asking again in 2 s" in toy.shell("dxrun fetch toy").stderr
    assert server.requests == ["/a.h5", "/b.h5", "/b.h5", "/c.h5"]


@pytest.mark.parametrize("variable", ["CURL_CA_BUNDLE", "SSL_CERT_FILE"])
def test_a_sites_own_certificates_are_trusted(toy, server, variable):
    shell = toy.shell
    shell(
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -keyout key.pem"
        " -out site.pem -subj /CN=site -addext subjectAltName=IP:127.0.0.1"
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(shell.folder / "site.pem", shell.folder / "key.pem")
    server.socket = context.wrap_socket(server.socket, server_side=True)
    catalogue = shell.folder / "catalogue.toml"
    catalogue.write_text(catalogue.read_text().replace("http:", "https:"))
    shell.env.pop("CURL_CA_BUNDLE", None)
    assert "certificate" in shell("dxrun fetch toy", status=1).stderr
    shell(f"env {variable}=site.pem dxrun fetch toy")
    assert len(cached(shell)) == 3


def test_what_has_no_address_is_explained_by_fetch_and_by_a_run_alike(shell):
    said = shell("dxrun fetch drebin", status=1).stdout
    assert "missing drebin/feature_vectors" in said
    instructions = said.splitlines()[-1]
    assert "Ask the authors" in instructions
    shell.write("x.toml", '[domain]\nsplits.test.table = "drebin/feature_vectors"\n')
    (line,) = errors(shell("dxrun x.toml", status=2))
    assert instructions in line

    shell.write("data/drebin/feature_vectors/app", "url::x\n")
    shell.write("data/drebin/sha256_family.csv", "sha256,family\n")
    shell.env["DXRUN_DATA"] = str(shell.folder / "data")
    assert "missing" not in shell("dxrun fetch drebin").stdout
