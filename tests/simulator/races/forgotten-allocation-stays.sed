# invariant 5: a node's state never empties
# No termination comes for an allocation that the controller has forgotten, so it stays.
s/has_steps ? ACTION_WAIT : ACTION_END_RUN/ACTION_WAIT/
