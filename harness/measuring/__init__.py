"""What a test works with: its claim, and its models, SAEs and corpus. It needs no pytest."""
