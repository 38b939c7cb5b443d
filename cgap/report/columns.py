"""The columns of the results as arrays, which stay quick at a million rows."""

from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from cgap.report.wording import COPIES, MAY_LACK_A_SCORE


class Labels:
    """A text column as integers."""

    def __init__(self, column: pa.ChunkedArray) -> None:
        encoded = pc.dictionary_encode(column.combine_chunks())
        self.names = {name: code for code, name in enumerate(encoded.dictionary.to_pylist())}
        self.codes = encoded.indices.to_numpy()

    def equal(self, name: str) -> np.ndarray:
        return self.codes == self.names.get(name, -1)

    def counts(self) -> Counter[str]:
        return Counter(dict(zip(self.names, np.bincount(self.codes).tolist(), strict=True)))

    def mapped(self, numbers: dict[str, int]) -> np.ndarray:
        """Each row's number, or -1 if its text has none."""
        return np.array([numbers.get(name, -1) for name in self.names], int)[self.codes]


class Columns:
    def __init__(self, results: pa.Table) -> None:
        self.verdict, self.camera, self.closest, self.group, self.code = (
            Labels(results[name])
            for name in ("verdict", "camera", "closest", "group", "reason_code")
        )
        self.pce, self.threshold = results["pce"].to_numpy(), results["threshold"].to_numpy()
        self.is_copy = np.any([self.code.equal(code) for code in COPIES], axis=0)
        may_lack = np.any([self.code.equal(code) for code in MAY_LACK_A_SCORE], axis=0)
        self.is_scored = ~(np.isnan(self.pce) | self.is_copy | (may_lack & (self.pce == 0)))
        self.picture = _pictures(results)


def _pictures(results: pa.Table) -> np.ndarray:
    """A number for each row, which files with equal bytes or the same picture share."""
    texts = [results[name].combine_chunks() for name in ("path", "sha256", "same_picture_as")]
    encoded = pc.dictionary_encode(pa.concat_arrays(texts))
    paths, *linked = encoded.indices.to_numpy().reshape(len(texts), -1)
    starts, ends = np.tile(paths, len(linked)), np.concatenate(linked)
    given, size = ends != pc.index(encoded.dictionary, "").as_py(), len(encoded.dictionary)
    links = coo_array((np.ones(given.sum(), bool), (starts[given], ends[given])), (size, size))
    return connected_components(links, directed=False)[1][paths]
