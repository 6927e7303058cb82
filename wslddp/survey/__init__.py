"""Measure the network between PCs. verify and run both start with this, and `checks` says what the results mean.

A NetworkSurvey belongs to one command on one PC. It holds a PeerMeeting, through which the PCs find and talk to each
other, and a Prober, which dials their ports. Each PC then judges itself, and posts its findings to the others.
"""
