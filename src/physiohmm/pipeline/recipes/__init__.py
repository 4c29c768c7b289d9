"""How each built-in model of the ECG is trained. Each module is a command."""
