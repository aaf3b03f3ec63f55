import signal

import pytest

from rlharness.training.signals import ECHO, Signals


def test_a_signal_and_its_echo_wait_but_a_later_one_does_not():
    signals = Signals()
    with signals.caught(), signals.deferred():
        signal.raise_signal(signal.SIGTERM)
        signal.raise_signal(signal.SIGTERM)
        assert signals.received == signal.SIGTERM
        signals.first_at -= ECHO
        with pytest.raises(KeyboardInterrupt):
            signal.raise_signal(signal.SIGINT)


def test_outside_the_loop_a_signal_acts_at_once():
    with Signals().caught(), pytest.raises(KeyboardInterrupt):
        signal.raise_signal(signal.SIGTERM)
