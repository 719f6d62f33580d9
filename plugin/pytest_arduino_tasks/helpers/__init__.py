"""What tests may use besides boards: soft checks, suite options, a log and the monitor."""
