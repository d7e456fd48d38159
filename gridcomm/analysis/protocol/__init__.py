"""What a recording shows about a protocol: what is said, and how listeners respond."""
