"""Runs the requests of ../driver.go with Python's tikv-client, which has no settings."""

import asyncio
import sys

from tikv_client.asynchronous import RawClient, Transaction, TransactionClient


def pairs(args: list[bytes]) -> dict[bytes, bytes]:
    return dict(zip(args[::2], args[1::2], strict=True))


async def read(source: RawClient | Transaction, verb: str, args: list[bytes]) -> list[bytes]:
    match verb:
        case "get":
            value = await source.get(args[0])
            return [] if value is None else [value]
        case "batch-get":
            found = await source.batch_get(args)
        case "scan":
            found = await source.scan(args[0], args[1], int(args[2]))
        case _:
            raise NotImplementedError
    return [value for _, value in found]


async def run_raw(client: RawClient, verb: str, args: list[bytes]) -> list[bytes]:
    match verb:
        case "put":
            await client.put(*args)
        case "batch-put":
            await client.batch_put(pairs(args))
        case "delete":
            await client.delete(*args)
        case "delete-range":
            await client.delete_range(*args)
        case _:
            return await read(client, verb, args)
    return []


async def run_transaction(txn: Transaction, verb: str, args: list[bytes]) -> list[bytes]:
    values: list[bytes] = []
    match verb:
        case "put" | "batch-put":
            for key, value in pairs(args).items():
                await txn.put(key, value)
        case "delete":
            await txn.delete(*args)
        case _:
            values = await read(txn, verb, args)
    await txn.commit()
    return values


async def answer(raw: RawClient, transactional: TransactionClient, line: str) -> None:
    request_id, api, verb, *words = line.split()
    args = [word.encode() for word in words]
    try:
        if api == "raw":
            values = await run_raw(raw, verb, args)
        else:
            txn = await transactional.begin(pessimistic=api == "pessimistic")
            values = await run_transaction(txn, verb, args)
        reply = "ok " + b" ".join(values).decode()
    except NotImplementedError:
        reply = "unsupported"
    except Exception as error:  # noqa: BLE001 - the client raises nothing more specific.
        status = "undetermined" if "undetermined" in str(error).lower() else "error"
        reply = f"{status} {error!r}"
    print(request_id, reply, flush=True)


async def main(pd: list[str]) -> None:
    raw = await RawClient.connect(pd)
    transactional = await TransactionClient.connect(pd)
    async with asyncio.TaskGroup() as answers:
        while line := await asyncio.to_thread(sys.stdin.readline):
            answers.create_task(answer(raw, transactional, line))


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1:]))
