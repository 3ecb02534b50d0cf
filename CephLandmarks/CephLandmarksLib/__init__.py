"""The CephLandmarks module's logic, panel and self-test."""
