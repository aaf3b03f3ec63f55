import time
from typing import Any

from rlharness.core.logger import Logger, RunView


class TensorBoard(Logger):
    """Writes the metrics as TensorBoard events, into tensorboard/ in the run's folder."""

    def on_start(self, run: RunView) -> None:
        """All is written anew from metrics.jsonl, so that a resume leaves no step out, and none twice."""
        # Its SummaryWriter would start a thread, and put the host's name into the file's.
        from tensorboardX.proto.event_pb2 import Event, SessionLog
        from tensorboardX.record_writer import RecordWriter

        (folder := run.dir / "tensorboard").mkdir(exist_ok=True)
        for old in folder.glob("events.out.tfevents.*.rlharness"):
            old.unlink()
        self.file = RecordWriter(str(folder / f"events.out.tfevents.{time.time_ns()}.rlharness"))
        self.new_event, lines = Event, list(run.metrics())
        self.started = time.time() - (lines[-1]["seconds"] if lines else 0)
        self.write(Event(wall_time=self.started, file_version="brain.Event:2"))
        self.write(
            Event(session_log=SessionLog(status=SessionLog.START))
        )  # a live board forgets the old file
        for line in lines:
            self.on_metrics(line)

    def on_metrics(self, metrics: dict[str, Any]) -> None:
        event = self.new_event(step=metrics.pop("step"), wall_time=self.started + metrics.pop("seconds"))
        for tag, value in metrics.items():
            event.summary.value.add(tag=tag, simple_value=value)
        self.write(event)

    def on_end(self, result: dict[str, Any]) -> None:
        if result["eval"]:
            final = {f"final_{key}": result["eval"][key] for key in ("mean", "std")}
            self.on_metrics({"step": result["steps"], "seconds": result["train_seconds"], **final})
        self.file.close()

    def write(self, event: Any) -> None:
        self.file.write(event.SerializeToString())
        self.file.flush()
