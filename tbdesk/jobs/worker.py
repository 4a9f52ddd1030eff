"""Calls functions in a child process, so that a crash or a hang there costs one call and nothing else."""

import multiprocessing
import os
import pickle
import signal
import threading
import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any, TypeVar

import numpy as np

from tbdesk.domain.errors import TransientError, UserError
from tbdesk.domain.language import Message, current_language, to_translate, use_language
from tbdesk.jobs.log import log_event, log_fault, logging_a_hang, watch_for_faults
from tbdesk.jobs.progress import Progress, Reporter

T = TypeVar("T")
_CHUNK_BYTES = 2**20
_ILLEGAL_INSTRUCTION = (-signal.SIGILL, 0xC000001D)  # As Linux and Windows report it.
_STARTING = threading.Lock()
_NEARLY = 0.8  # Of the time allowed, part of which a new child spends on starting.
_NO_MEMORY = Message("There is not enough memory for this study")
HUNG = to_translate("Reading the file hung, and was stopped after {seconds:.0f} seconds")
CRASHED = Message("The decoder crashed on this file")
KILLED = Message("The decoder was killed, most likely for lack of memory on this file")


class Worker:
    """One caller at a time. The child starts when it is first needed, and again after it dies."""

    def __init__(self) -> None:
        self._child: tuple[BaseProcess, Connection] | None = None
        self.is_closed = False
        self._is_stopping = False

    def call(self, timeout_s: float, function: Callable[..., T], *arguments: Any) -> T:
        return self._exchange(timeout_s, function, arguments, None)

    def supervise(self, on_progress: Callable[[Progress], None], function: Callable[..., T], *arguments: Any) -> T:
        """For long work. `function` gets a Reporter as its last argument."""
        return self._exchange(None, function, arguments, on_progress)

    def ask_to_stop(self) -> None:
        """From any thread: supervised work ends at its next step, and keeps what it can."""
        self._is_stopping = True

    def _exchange(
        self,
        timeout_s: float | None,
        function: Callable[..., T],
        arguments: tuple[Any, ...],
        on_progress: Callable[[Progress], None] | None,
    ) -> T:
        process, pipe = self._started()
        try:
            pipe.send(current_language())
            _send(pipe, (function, arguments, timeout_s))
            while True:
                if not pipe.poll(timeout_s):
                    self.stop()
                    log_event("A child process hung", pid=process.pid, seconds=timeout_s)
                    raise TransientError(Message(HUNG, seconds=timeout_s))
                answer: T | UserError | Progress = _receive(pipe)
                if not isinstance(answer, Progress):
                    break
                assert on_progress
                on_progress(answer)
                if self._is_stopping:
                    self._is_stopping = False
                    pipe.send_bytes(b"stop")
        except (EOFError, OSError) as error:
            process.join(1)
            exit_code = process.exitcode
            self.stop()
            if not self.is_closed:
                log_event("A child process ended", pid=process.pid, exit_code=exit_code)
            raise TransientError(_why_it_ended(exit_code, is_job=on_progress is not None)) from error
        except MemoryError as error:
            self.stop()
            raise TransientError(_NO_MEMORY) from error
        if isinstance(answer, UserError):
            raise answer
        return answer

    def interrupt(self) -> None:
        """From any thread: makes the call in progress fail."""
        if child := self._child:
            child[0].kill()

    def stop(self) -> None:
        """Gives back the child's memory."""
        if child := self._child:
            self._child = None
            child[0].kill()
            child[1].close()
            threading.Thread(target=child[0].join, daemon=True).start()  # Waiting here would stall the window.

    def close(self) -> None:
        """From any thread: no child runs after this."""
        with _STARTING:
            self.is_closed = True
            self.interrupt()

    def _started(self) -> tuple[BaseProcess, Connection]:
        if self._child and not self._child[0].is_alive():
            self.stop()
        with _STARTING:
            if self.is_closed:
                raise TransientError(Message("tbdesk is closing"))
            if self._child is None:
                context = multiprocessing.get_context("spawn")  # Forking a process that has threads is unsafe.
                ours, theirs = context.Pipe()
                process = context.Process(target=_serve, args=(theirs,), daemon=True)
                process.start()
                theirs.close()
                self._child = process, ours
            return self._child


def _why_it_ended(exit_code: int | None, is_job: bool) -> Message:
    if exit_code in _ILLEGAL_INSTRUCTION:
        return Message("This computer's processor is too old for a library that this needs")
    if exit_code == -9:
        return Message("The job was killed, most likely for lack of memory") if is_job else KILLED
    return Message("The job crashed") if is_job else CRASHED


def _serve(pipe: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # Decoders print chatter, with file names in it.
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    watch_for_faults()
    while True:
        # The language comes first, because receiving a function loads its module.
        if (language := pipe.recv()) != current_language():
            use_language([language])
        function, arguments, timeout_s = _receive(pipe)
        if timeout_s is None:
            arguments = (*arguments, Reporter(lambda progress: _send(pipe, progress), pipe.poll))
        with logging_a_hang(timeout_s and _NEARLY * timeout_s):
            answer = _answer(function, arguments)
        _send(pipe, answer)
        del answer, arguments  # Either may be a whole scan.


def _answer(function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    try:
        return function(*arguments)
    except UserError as error:
        if error.__cause__:  # What a library said of a refused file may be a fault of tbdesk's.
            log_fault(error)
        return error
    except MemoryError as error:
        log_fault(error)
        return TransientError(_NO_MEMORY)
    except Exception as error:
        log_fault(error)
        place = traceback.extract_tb(error.__traceback__)[-1].name
        return TransientError(
            Message("tbdesk failed here ({fault} in {place})", fault=type(error).__name__, place=place)
        )


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(0)


def _send(pipe: Connection, message: Any) -> None:
    """Arrays go beside the pickle, in pieces, so that neither side holds a second copy of a CT."""
    buffers: list[pickle.PickleBuffer] = []
    data = pickle.dumps(message, protocol=5, buffer_callback=buffers.append)
    views = [buffer.raw() for buffer in buffers]
    pipe.send((data, [view.nbytes for view in views]))
    for view in views:
        for start in range(0, view.nbytes, _CHUNK_BYTES):
            pipe.send_bytes(view[start : start + _CHUNK_BYTES])


def _receive(pipe: Connection) -> Any:
    data, sizes = pipe.recv()
    buffers = [np.empty(size, np.uint8).data for size in sizes]
    for buffer in buffers:
        for start in range(0, buffer.nbytes, _CHUNK_BYTES):
            pipe.recv_bytes_into(buffer, start)
    return pickle.loads(data, buffers=buffers)
