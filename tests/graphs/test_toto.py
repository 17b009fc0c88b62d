from tests.support.conversation import Conversation


async def test_each_turn_draws_six_distinct_numbers_and_reports_each():
    chat = Conversation("toto")
    tickets = []
    for _ in range(5):
        turn = await chat.ask("Pick my numbers")
        numbers = turn.output["numbers"]
        assert len(set(numbers)) == len(numbers) == 6
        assert all(1 <= number <= 49 for number in numbers)
        assert ", ".join(map(str, sorted(numbers))) in turn.answer
        tickets.append(tuple(numbers))
    assert len(set(tickets)) > 1
    assert len(turn.output["messages"]) == 5 * 7
