"""What `import pqdns` gives. The command and the service start their runs here too."""
