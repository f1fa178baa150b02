"""What people call the column of each field, the likeliest first."""

import re

_NAMES = {
    "input": "input question prompt query user_input user_message user_query user_prompt "
    "customer_message message messages utterance instruction text request ticket body content "
    "sentence problem inputs conversation description q pergunta mensagem entrada texto pregunta "
    "mensaje frage",
    "expected": "expected expected_output expected_answer expected_response expected_label "
    "ground_truth gold gold_answer gold_label reference reference_answer ideal ideal_answer "
    "correct_answer correct_label true_label correction target label solution esperado "
    "resposta_esperada gabarito",
    "output": "output response completion model_output model_answer model_response actual_output "
    "bot_response bot_reply bot_answer assistant assistant_message assistant_response llm_output "
    "llm_response ai_response reply prediction predicted predicted_label "
    "predicted_class generation outputs saida saída",
    "context": "context contexts retrieval_context retrieved_contexts retrieved documents passage "
    "passages chunks contexto",
    "id": "id row_id trace_id request_id message_id ticket_id feedback_id uuid",
    "time": "time timestamp created_at created date datetime ts start_time sent_at data fecha",
    "rating": "rating thumbs thumb feedback user_feedback user_rating vote stars helpful csat "
    "avaliação avaliacao nota score",
    "failure_mode": "failure_mode error_type",
    "group": "conversation_id session_id thread_id chat_id",
    "user": "user_id customer_id user",
}
NAMES = {field: names.split() for field, names in _NAMES.items()}
EITHER = ["answer", "a", "resposta", "respuesta", "antwort"]
"""The label in a test set, and what the product said in a log."""
CLASSES = ["intent", "category", "class", "sentiment", "queue", "categoria"]
"""The label of a classifier, in a file that has no better one."""
_VERDICTS = "-1 0 1 2 3 4 5 good bad true false yes no pass fail correct incorrect up down 👍 👎"
VERDICTS = set(_VERDICTS.split())
KNOWN = {*(name for names in NAMES.values() for name in names), *EITHER, *CLASSES} - {"a", "q"}
PERSONAL = re.compile(r"(^|_)(name|nome|e_?mail|phone|user|customer|author|agent|ip|address)(_|$)")


def plain(column: str) -> str:
    """`Created At (UTC)`, `createdAt` and `created_at` are one name. Of a path, its last step."""
    name = re.sub(r"\(.*?\)|(?<=[a-z])(?=[A-Z])", " ", column.rpartition(".")[2] or column)
    return "_".join(re.findall(r"[^\W_]+", name.casefold()))
