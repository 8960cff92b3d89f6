import pytest

from fixtures.proxies import FAR, clear_proxies, real_proxy


@pytest.mark.full
def test_a_scheduled_run_reaches_its_model_through_the_proxy_that_it_kept(
    command, crontab, serve, monkeypatch, tmp_path
):
    clear_proxies(monkeypatch)
    server = serve("Done.")
    with real_proxy("microsocks", tmp_path) as proxy:
        monkeypatch.setenv("all_proxy", f"socks://{proxy}")
        model = "--model", "openai:scripted", "--base-url", server.url().replace("127.0.0.1", FAR)
        added = command("schedule", "add", "every day at 9:00", "Say hello", "--name", "hello", *model)
    assert (added.status, len(server.requests)) == (0, 1), added.stderr
