"""The ledger in PostgreSQL."""

from ..commands import singer, state
from ..samples import EVENTS, numbers, purchases
from ..test_target_ledger import overlapping_runs, takeover_after_a_kill


def test_reruns_resends_and_secrets(work, load, sensors, postgres):
    work.env["LOGLEVEL"] = "debug"
    config = EVENTS | {"ledger": postgres}
    logs = [load(config, purchases(count)).ok().log for count in (200, 300)]
    assert numbers(sensors.events) == list(range(300))
    load(config | {"resend": True}, purchases(10), purchases(10)).ok()
    assert len(sensors.events) == 310
    wrong = config | {"ledger": postgres.replace("SECRET-pw", "SECRET-wrong")}
    logs.append(load(wrong, purchases(400)).failed("password authentication failed").log)
    read_only = config | {"ledger": f"{postgres}?options=-c%20default_transaction_read_only%3Don"}
    logs.append(load(read_only, purchases(400)).failed("read-only").log)
    assert len(sensors.events) == 310
    assert "SECRET" not in "".join(logs)
    assert not (work.folder / "state").exists()


def test_overlapping_runs_share_it(work, sensors, postgres):
    overlapping_runs(work, sensors, postgres)


def test_a_dead_runs_claims_are_taken_over(work, sensors, postgres):
    takeover_after_a_kill(work, sensors, postgres)


def test_the_preset_notices_an_empty_database(load, postgres):
    config, resumed = (
        {"preset": "gitlab", "ledger": postgres},
        singer(state({"bookmarks": {"issues": {}}})),
    )
    load(config, resumed).failed("no ledger")
    load(EVENTS | {"ledger": postgres}, purchases(1)).ok()
    assert len(load(config, resumed).ok().messages) == 1
