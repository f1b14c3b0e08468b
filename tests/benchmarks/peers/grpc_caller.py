"""Calls MLServer over gRPC, from MLServer's own environment: PORT MODEL WAY INPUT OUTPUT.

For each line that it reads, it makes one call and prints the seconds. Only bytes are sent and
received on the clock. The first answer is saved to OUTPUT.
"""

import sys
import time

import grpc
import numpy as np
from mlserver.grpc.dataplane_pb2 import ModelInferRequest, ModelInferResponse


def encode(model, way, values):
    request = ModelInferRequest(model_name=model)
    tensor = request.inputs.add(name="data", datatype="FP64", shape=values.shape)
    if way == "raw":
        request.raw_input_contents.append(values.tobytes())
    else:
        tensor.contents.fp64_contents.extend(values.ravel().tolist())
    return request.SerializeToString()


def decode(message):
    response = ModelInferResponse.FromString(message)
    tensor, raw = response.outputs[0], response.raw_output_contents
    values = np.frombuffer(raw[0]) if raw else np.fromiter(tensor.contents.fp64_contents, float)
    return values.reshape(tuple(tensor.shape))


def main(port, model, way, source, output):
    message = encode(model, way, np.load(source))
    options = [("grpc.max_receive_message_length", -1), ("grpc.enable_http_proxy", 0)]
    with grpc.insecure_channel(f"127.0.0.1:{port}", options) as channel:
        grpc.channel_ready_future(channel).result(timeout=60)
        infer = channel.unary_unary("/inference.GRPCInferenceService/ModelInfer")
        for turn, _ in enumerate(sys.stdin):
            start = time.perf_counter()
            answer = infer(message, timeout=600)  # raises unless the status is OK
            seconds = time.perf_counter() - start
            if turn == 0:
                np.save(output, decode(answer))
            print(seconds, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
