"""The option that leaves silence out of a metric that would include it."""

from collections.abc import Mapping
from typing import Any

import s3geom


class IncludesSilence(s3geom.Metric):
    """A metric that measures silent frames too, unless it is told not to."""

    speech_only: bool = False
    """Leave out the frames that are silence or unknown under the recipe's centroids.mask."""

    def check(self, dataset: s3geom.Dataset) -> Mapping[str, Any] | None:
        if self.speech_only:
            dataset.require_mask(
                "speech_only needs a timed label to tell speech from silence, but the recipe has "
                "none. Add one, such as phone: {use: align}, or remove speech_only."
            )
        return None

    def _speech_note(self) -> str:
        """What the title says of the option."""
        return "speech only" if self.speech_only else ""
