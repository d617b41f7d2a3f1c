"""The canvas: a process drawn as boxes and wires, and the gestures that edit it."""
