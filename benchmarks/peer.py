"""An R session with GDINA and CDM, to time beside cogdiag.

Set RSCRIPT if the Rscript that has both packages is not on the PATH.
"""

import os
import subprocess
import tempfile
from pathlib import Path

from measuring import peak_megabytes, reset_peak

_PROGRAM = """
suppressMessages({library(CDM); library(GDINA)})
pdf(NULL)
requests <- file("stdin", "r")
while (length(request <- readLines(requests, 1))) {
  invisible(gc())
  began <- Sys.time()
  outcome <- try(capture.output(invisible(
    suppressMessages(suppressWarnings(value <- eval(parse(text = request), globalenv())))
  )), silent = TRUE)
  seconds <- as.numeric(Sys.time() - began, units = "secs")
  number <- if (exists("value") && is.numeric(value) && length(value) == 1) value else NaN
  if (inherits(outcome, "try-error")) cat("failed", gsub("\\n", " ", outcome), "\\n")
  else cat(seconds, sprintf("%.8f", number), "\\n")
  flush(stdout())
}
"""


class PeerError(Exception):
    """R could not do what was asked."""


class Peer:
    """One R process, on one thread."""

    def __enter__(self):
        self._folder = tempfile.TemporaryDirectory()
        program = Path(self._folder.name, "serve.R")
        program.write_text(_PROGRAM, "utf-8")
        self._process = subprocess.Popen(
            [os.environ.get("RSCRIPT", "Rscript"), program],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"},
        )
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()
        self._folder.cleanup()

    def _ask(self, code):
        print(code, file=self._process.stdin, flush=True)
        answer = self._process.stdout.readline()
        if not answer or answer.startswith("failed"):
            raise PeerError(f"{code}: {answer}")
        return [float(word.replace("NA", "nan")) for word in answer.split()]

    def give(self, **frames):
        """Make each frame an R matrix of that name."""
        for name, frame in frames.items():
            path = Path(self._folder.name, f"{name}.csv")
            frame.to_csv(path, index=False)
            self._ask(
                f'{name} <- as.matrix(read.csv("{path.as_posix()}", blank.lines.skip = FALSE))'
            )

    def value(self, code):
        """The number that `code` gives."""
        return self._ask(code)[1]

    def seconds(self, code, repeat=True):
        """The time that `code` takes: the better of two runs, if it is short."""
        first = self._ask(code)[0]
        return min(first, self._ask(code)[0]) if repeat and first < 1 else first

    def seconds_and_megabytes(self, code):
        """The time that `code` takes, and the process's peak memory meanwhile (Linux)."""
        reset_peak(self._process.pid)
        return self.seconds(code), peak_megabytes(self._process.pid)
