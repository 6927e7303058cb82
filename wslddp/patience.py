"""When a PC counts as lost. All who wait for one take their time from here, so that they give up in this order."""

SILENCE = 60  # seconds. A PC's peers give it up, and a part whose controller is silent ends by itself.
CONTROLLER = SILENCE + 15  # The controller gives a part up, which has then ended.
AGENT = CONTROLLER + 15  # An agent ends, since a lost connection does not always close its input.
