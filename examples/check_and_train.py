"""Meets a refusal, then checks, trains and generates. With SPIKEFIT_URL unset, it starts a server of its own."""

import spikefit

with spikefit.Client() as client:
    try:
        client.start({"d_model": 16384, "n_heads": 16, "num_blocks": 256})
    except spikefit.DoesNotFit as refusal:
        print(f"Refused: it needs {refusal.capacity['required_mb']:,.0f} MiB, and is still {refusal.request}.")

    request: spikefit.Request = {"d_model": 32, "num_blocks": 1, "learning_rate": 0.004, "steps": 50}
    report = client.capacity(request)
    print(f"{report['parameters']:,} parameters in {report['planned_mb']:.1f} MiB; fits: {report['fits']}.")

    job = client.train(request, on_progress=lambda job: print(f"step {job['step']}: loss {job['train_loss']}"))
    assert job["model_id"] is not None
    print("Sample:", repr(client.generate(job["model_id"], "The ", max_tokens=40)["text"]))
