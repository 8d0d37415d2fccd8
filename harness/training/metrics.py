"""A policy's metrics on disk: a line of JSON for each epoch, and the same for TensorBoard."""

import json
import math
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from harness.common import files
from harness.common.errors import HarnessError
from harness.training.slices import Row

METRICS, EVENTS = "metrics.jsonl", "events.out.tfevents.harness"


def append_metrics(folder: Path, rows: list[Row]) -> None:
    with (folder / METRICS).open("a") as metrics, (folder / EVENTS).open("ab") as events:
        metrics.writelines(json.dumps(row) + "\n" for row in rows)
        _write_events(events, rows)


def read_metrics(folder: Path) -> list[Row]:
    lines = files.read_text(folder / METRICS, 1024 * files.MEGABYTE).splitlines()
    with suppress(OverflowError, ValueError):
        rows = [json.loads(line) for line in lines if line]
        if rows and all(map(_is_row, rows)):
            return rows
    raise HarnessError(f"{folder / METRICS} is damaged. Restore it, or train into a new --out.")


def _is_row(row: object) -> bool:
    if not isinstance(row, dict) or not {"steps", "score"} <= row.keys():
        return False
    return all(isinstance(each, int | float) and math.isfinite(each) for each in row.values())


def _write_events(stream: Any, rows: list[Row]) -> None:
    from tensorboard.compat.proto.event_pb2 import Event
    from tensorboard.summary.writer.record_writer import RecordWriter

    writer = RecordWriter(stream)
    for row in rows:
        values = [{"tag": name, "simple_value": value} for name, value in row.items() if name != "steps"]
        writer.write(
            Event(wall_time=time.time(), step=int(row["steps"]), summary={"value": values}).SerializeToString()
        )
