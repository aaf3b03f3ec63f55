"""From rollouts to the batches of an off-policy algorithm, by way of its buffers."""
