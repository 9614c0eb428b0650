"""The steps between SAM and C4.5 in the multistep tree, and the tracing of its metagenes."""
