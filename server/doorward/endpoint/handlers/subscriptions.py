"""The requests with which a client chooses what it is told unasked."""

from mcp.shared.subscriptions import SUBSCRIPTION_ID_META_KEY
from mcp_types import SetLevelRequestParams, SubscriptionsListenRequestParams

from doorward.api.messages import JsonObject
from doorward.endpoint.service import HandlerContext, McpService, exchange_of


class SubscriptionHandlers:
    def __init__(self, service: McpService) -> None:
        self._notices = service.notices
        self._streams = service.streams
        service.server.add_request_handler("subscriptions/listen", SubscriptionsListenRequestParams, self._listen)
        service.server.add_request_handler("logging/setLevel", SetLevelRequestParams, self._set_level)

    async def _listen(self, context: HandlerContext, params: SubscriptionsListenRequestParams) -> JsonObject:
        """Stays open, and announces each change of the lists that were asked for."""
        exchange = exchange_of(context)
        meta = {"_meta": {SUBSCRIPTION_ID_META_KEY: exchange.request_id}}
        kinds = [kind for kind in self._notices.lists if getattr(params.notifications, f"{kind}_list_changed")]
        with self._streams.open(exchange.caller) as stream:
            seen = self._notices.snapshot(exchange.caller, kinds)
            honoured = {f"{kind}ListChanged": True for kind in kinds}
            await exchange.notify("notifications/subscriptions/acknowledged", {"notifications": honoured, **meta})
            changes = self._notices.announce_changes(exchange.caller, seen, lambda name, _: exchange.notify(name, meta))
            await stream.run(exchange.live_request.lost, changes)
        return {"resultType": "complete", **meta}

    async def _set_level(self, context: HandlerContext, params: SetLevelRequestParams) -> JsonObject:
        """Doorward sends no log. Pushed events borrow the log's method, and only `push_events` decides about them."""
        return {}
