"""An exported decoder with its cache: tokens in, the next one's scores out."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tilework import Session

_MOST_TOKENS_AT_ONCE = 512  # bounds the memory of a long prompt


class Decoder:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._fed = [name for name in session.inputs if not name.startswith("past_key_values.")]
        unknown = set(self._fed) - set(self._inputs([0], 0))
        if unknown or "input_ids" not in self._fed or "logits" not in session.outputs:
            raise ValueError(
                f"the model has the inputs {self._fed}; expected a decoder from input_ids to logits"
            )
        self.state = session.new_state()
        self._length = 0

    def truncate(self, length: int) -> None:
        self.state.truncate(length)
        self._length = length

    def read(self, tokens: Sequence[int]) -> None:
        """Adds to the cache, and computes no scores."""
        for first in range(0, len(tokens), _MOST_TOKENS_AT_ONCE):
            self._run(tokens[first : first + _MOST_TOKENS_AT_ONCE], [])

    def scores_after(self, tokens: Sequence[int]) -> NDArray[np.float32]:
        self.read(tokens[:-1])
        return np.asarray(self._run(tokens[-1:], ["logits"])["logits"][0, -1], np.float32)

    def _run(self, tokens: Sequence[int], outputs: list[str]) -> dict[str, Any]:
        known, types = self._inputs(tokens, self._length), self._session.inputs
        inputs = {name: np.asarray(known[name], types[name].dtype) for name in self._fed}
        results = self._session.run(inputs, state=self.state, outputs=outputs)
        self._length += len(tokens)
        return results

    @staticmethod
    def _inputs(tokens: Sequence[int], past: int) -> dict[str, Any]:
        positions = np.arange(past, past + len(tokens))
        return {
            "input_ids": [tokens],
            "attention_mask": np.ones((1, past + len(tokens)), np.int64),
            "position_ids": positions[None],
            "cache_position": positions,
            "use_cache_branch": [past > 0],
        }
