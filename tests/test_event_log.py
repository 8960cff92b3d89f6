import json

from deskhand import event_log, events
from deskhand.database import Database, Schema

RUN = "20260105-101500-ab12"
CUT = 'a\n[900 characters cut here; read_result(result="r1", start=1) has them]\nz'


def test_events_of_version_1_gain_the_fields_that_only_their_sentences_held(home):
    stored = [
        {"type": "reminded", "text": f"Your changes in run {RUN} were undone for: we were here.txt"},
        {"type": "reminded", "text": "Your reply was empty."},
        {"type": "reminded", "text": "Not done yet. These checks fail:\na.txt exists"},
        {
            "type": "call_ended",
            "id": "1",
            "tool": "execute_command",
            "outcome": "ok",
            "text": "exit code 3\n7",
        },
        {"type": "call_ended", "id": "2", "tool": "read_file", "outcome": "ok", "text": "exit code 3"},
        {"type": "checked", "check": "a.txt exists", "passed": False, "detail": "it is not there"},
        {"type": "checked", "check": "b.txt exists", "passed": True, "detail": ""},
        {"type": "call_ended", "id": "3", "tool": "read_file", "outcome": "ok", "text": CUT},
        {"type": "job_ended", "id": "4", "text": CUT},
        {"type": "reminded", "text": f"Not done yet. These checks fail:\n{CUT}"},
    ]
    old = Database(home)
    old.require(Schema("events", event_log.SCHEMA.migrations[:1]))
    rows = [(RUN, json.dumps({"version": 1, "run": RUN} | event)) for event in stored]
    old.query_each("INSERT INTO events (run, at, event) VALUES (?, 0, ?)", rows)

    assert event_log.EventLog(Database(home)).read(RUN) == [
        events.Reminded(RUN, stored[0]["text"], undone_run=RUN),
        events.Reminded(RUN, stored[1]["text"], bad_reply=True),
        events.Reminded(RUN, stored[2]["text"]),
        events.CallEnded(RUN, "1", "execute_command", "ok", "exit code 3\n7", exit_code=3),
        events.CallEnded(RUN, "2", "read_file", "ok", "exit code 3"),
        events.Checked(RUN, "a.txt exists", False, "a.txt exists: it is not there"),
        events.Checked(RUN, "b.txt exists", True, ""),
        events.CallEnded(RUN, "3", "read_file", "ok", CUT, cut=True),
        events.JobEnded(RUN, "4", CUT, cut=True),
        events.Reminded(RUN, stored[-1]["text"], cut=True),
    ]
