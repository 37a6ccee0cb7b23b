"""cdmTools on the same tests. Set PEER_CACHE to a folder to keep its slow answers between runs."""

import json
import os
import zlib
from pathlib import Path

import numpy as np
from peer import Peer, PeerError

# Its search for identifiability only adds a remark to the result, and can take most of the time.
_SET_UP = 'library(cdmTools); assignInNamespace("is.Qid", function(...) list(), "cdmTools")'
# The steps and settings of modelcompK for one K.
_VALIDATE = "q <- valQ(GDINA(x, q, verbose = 0), maxitr = 5, CDMconv = 0.01, verbose = FALSE)$sug.Q"
# The variant that its manual recommends.
_PARALLEL = 'paK(x, cor = "cor", plot = FALSE, verbose = FALSE, seed = 1)$sug.K[[1]]'


class CdmTools(Peer):
    """An R session with cdmTools."""

    def __enter__(self):
        super().__enter__().value(_SET_UP)
        return self

    def discover(self, x, k):
        """Its Q-matrix for the true number of attributes (None if it fails), and paK's number."""
        folder = os.environ.get("PEER_CACHE")
        path = folder and Path(folder, f"{zlib.crc32(x.to_csv().encode()):08x}-{k}.json")
        if path and path.exists():
            return json.loads(path.read_text("utf-8"))
        self.give(x=x)
        answer = self._q(k), self.value(_PARALLEL)
        if path:
            path.write_text(json.dumps(answer), "utf-8")
        return answer

    def compare_sizes(self, x):
        """The seconds that modelcompK takes for one to five attributes, and its matrices."""
        self.give(x=x)
        seconds = self.seconds("set.seed(1); m <- modelcompK(x, 1:5, verbose = FALSE)")
        return seconds, [self._matrix(f"m$usedQ$K{k}") for k in range(1, 6)]

    def _matrix(self, code):
        path = Path(self._folder.name, "q.txt")
        self.value(f'write.table({code}, "{path.as_posix()}", row.names = F, col.names = F)')
        return np.loadtxt(path, int, ndmin=2)

    def _q(self, k):
        try:
            self.value(f"set.seed(1); q <- estQ(x, {k})$est.Q")
        except PeerError:
            return None
        try:
            self.value(_VALIDATE)
        except PeerError:
            print("valQ failed on one test, so estQ's matrix stands.")
        return self._matrix("q").tolist()
