"""This package has the gate's admission webhooks, and the certificate with which they are served."""
