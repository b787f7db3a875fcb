"""Arrays in, arrays out: metrics, posterior, rates and agreement. No I/O."""
