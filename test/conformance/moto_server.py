"""Serves moto on loopback, with its Step Functions interpreter on, and prints the port.

The interpreter sends its Lambda calls to localhost:$MOTO_PORT, which the tests answer themselves.
"""

import copy
import logging
import sys

from moto.core.config import default_user_config
from moto.server import ThreadedMotoServer
from moto.stepfunctions.models import StateMachine

default_user_config["stepfunctions"]["execute_state_machine"] = "--no-interpreter" not in sys.argv
# Each execution deep-copies its machine, and with it the threads of the one before.
StateMachine.__deepcopy__ = lambda self, memo: copy.copy(self)
logging.getLogger("werkzeug").setLevel(logging.ERROR)

server = ThreadedMotoServer(ip_address="127.0.0.1", port=0, verbose=False)
server.start()
print(server.get_host_and_port()[1], flush=True)
# Ends with the test process, whose pipe this is.
sys.stdin.read()
