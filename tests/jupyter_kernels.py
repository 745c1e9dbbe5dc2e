"""Jupyter kernels that can start while other tests open sockets."""

import os
from contextlib import contextmanager
from tempfile import TemporaryDirectory

from jupyter_client import KernelManager
from nbclient import NotebookClient
from traitlets.config import Config


@contextmanager
def private_sockets():
    # Over TCP, Jupyter picks free ports and lets go of them before the kernel binds them, so another process may take
    # one. Socket files have no such gap. They get their own folder, since pytest's are too long for a socket's path.
    with TemporaryDirectory() as folder:
        yield Config({"KernelManager": {"transport": "ipc", "ip": f"{folder}/kernel"} if os.name == "posix" else {}})


def run_notebook(notebook, folder):
    """Run every cell in a new kernel, with `folder` as its working directory."""
    with private_sockets() as config:
        NotebookClient(notebook, config=config, timeout=600, resources={"metadata": {"path": str(folder)}}).execute()


@contextmanager
def new_kernel():
    """The manager of a new kernel, and a client that is connected to it."""
    with private_sockets() as config:
        manager = KernelManager(config=config)
        manager.start_kernel()
        client = manager.client()
        try:
            client.start_channels()
            client.wait_for_ready(timeout=60)
            yield manager, client
        finally:
            client.stop_channels()
            manager.shutdown_kernel(now=True)
