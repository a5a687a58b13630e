"""The RUN folder, and pages about runs and maps."""
