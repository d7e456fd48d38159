import hashlib

from gridcomm.common import shipped
from scripts.tables.analysis import result


def test_the_protocols_page_reads_the_checkpoints_that_ship():
    for name, team in result("protocols")["teams"].items():
        digest = hashlib.sha256(shipped.checkpoints()[name].read_bytes()).hexdigest()
        assert team["checkpoint_sha256"] == digest, "run scripts/measure_protocols.py"
