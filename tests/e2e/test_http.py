"""HTTP on the node's port."""
import http.client

from harness import case, contains, expect, lacks, until, wire
from harness.checks import SLOW, WAIT_TIMEOUT

ALONE = {"start": False, "drover_only": True}
METRICS = "MetricsType=metrics/openmetrics\n"


def get(c, path, method="GET"):
    """The status and the text; or None if the node only hangs up."""
    link = http.client.HTTPConnection("127.0.0.1", c.port(), timeout=WAIT_TIMEOUT * SLOW)
    try:
        link.request(method, path)
        reply = link.getresponse()
        return reply.status, reply.read().decode()
    except ConnectionError:
        return None
    finally:
        link.close()


@case(**ALONE)
def the_probes_need_no_controller(c):
    c.start_node()
    expect([get(c, path) for path in ("/livez", "/readyz?verbose", "/healthz")], [(204, "")] * 3,
           "the probes")
    expect([get(c, path)[0] for path in ("/metrics", "/" + "x" * 500)], [404, 404], "other paths")
    expect(get(c, "/other", "HEAD"), (404, ""), "a head")


@case(**ALONE)
def a_request_may_come_slowly_but_not_be_long(c):
    c.start_node()
    with wire.connect(c) as link:
        for byte in b"GET /livez HTTP/1.0\n\n":
            link.send(bytes([byte]))
            expect(get(c, "/livez")[0], 204, "another's probe meanwhile")
        contains(link.recv(100).decode(), "^HTTP/1.1 204", "the answer")
    expect(get(c, "/" + "x" * 9000), None, "the answer to a long request")
    c.logged("an HTTP request is longer than 8 KiB")


@case(**ALONE, conf="CommunicationParameters=disable_http")
def it_can_be_turned_off(c):
    c.start_node()
    expect(get(c, "/livez"), None, "the answer")


@case(drover_only=True, start=False)
def the_metrics_name_no_job(c):
    c.start_munged()
    c.start_controller()
    until(lambda: c.run("scontrol", "ping").returncode == 0, "the controller")
    c.conf.write_text(c.conf.read_text() + METRICS)  # which an older controller does not know
    c.start_node()
    c.conf.write_text(c.conf.read_text().replace(METRICS, ""))
    c.sbatch("gate", "-J secret").started()
    status, text = get(c, "/metrics?jobs=1")
    expect(status, 200, "the status")
    contains(text, r"(?m)^drover_steps_running 1$", "the metrics")
    lacks(text, r"secret|nobody|65534|job=|uid=", "the metrics")


@case(**ALONE, label="private", conf=METRICS + "PrivateData=jobs")
@case(**ALONE, label="for_some", conf=METRICS + "MetricsAuthUsers=ada")
def metrics_that_need_a_login_are_refused(c):
    c.start_node()
    expect(get(c, "/metrics")[0], 403, "the status")
