"""Plumbing for torch: devices, processes and small layers."""
