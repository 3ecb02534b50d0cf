"""The SynthCBCT module's logic, panel and self-test."""
