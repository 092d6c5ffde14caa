import numpy as np
import pytest

import jaxevo as je
from jaxevo import fdi

OBSERVER = fdi.ekf(fdi.System.linear([[0.9]], [[1.0]], [[1.0]]), q=1.0, r=0.01)
WITH_GAP = np.ma.masked_equal([10.0, 10, -999, 10], -999)


def test_a_masked_output_is_left_out():
    np.testing.assert_allclose(OBSERVER.run(np.ones(4), WITH_GAP, [10.0]).states, 10)


def test_a_masked_input_is_refused():
    with pytest.raises(je.UsageError, match="a full row"):
        OBSERVER.run(WITH_GAP, np.ones(4), [10.0])
