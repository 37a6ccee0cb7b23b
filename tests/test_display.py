import json
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cogdiag.display import Exported, Notes, Result, ShownTable

MARKUP = "<script>$x$</script>"


@dataclass(repr=False)
class Example(Result):
    p: float = np.float32("nan")
    calls: int = 0

    def _slow(self):
        self.calls += 1
        return pd.Series({MARKUP: np.int64(3)})

    def _parts(self):
        yield f"Title {MARKUP}\nsecond line"
        rows = pd.DataFrame(
            {MARKUP: [0.5, np.inf], "reason": ""}, pd.Index([MARKUP, "b"], name="item")
        )
        yield ShownTable(rows, MARKUP, key="items", number_format="{:.1f}")
        yield Notes([MARKUP])
        yield Exported("p", slow=self._slow)


def test_one_description_gives_text_and_plain_values():
    result = Example()
    assert repr(result) == str(result)
    assert str(result).startswith("Title") and str(result).endswith(f"Note: {MARKUP}")
    assert "0.5\n" in str(result) and "reason" not in str(result)
    assert result.calls == 0
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False)) == {
        "items": [
            {"item": MARKUP, MARKUP: 0.5, "reason": ""},
            {"item": "b", MARKUP: None, "reason": ""},
        ],
        "notes": [MARKUP],
        "p": None,
        "slow": {MARKUP: 3},
    }


def test_users_text_stays_text_in_a_notebook():
    html = Example()._repr_html_()
    assert "<script>" not in html and html.count("&lt;script&gt;") == 5
    assert "mathjax_ignore" in html
