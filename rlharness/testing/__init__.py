"""The conformance kit behind `rlharness check`, for a plugin's own tests.

```python
@pytest.mark.parametrize("check", rlharness.testing.checks("algo=mine"), ids=str)
def test_it_keeps_the_promises(check):
    check()
```
"""

from rlharness.testing.kit import Check, checks

__all__ = ["Check", "checks"]
