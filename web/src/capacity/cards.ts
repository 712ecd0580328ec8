import { useResource } from "../api/poll.ts";
import { api } from "../api/routes.ts";
import type { Card } from "../api/types.ts";
import { mib } from "../i18n/format.ts";
import { t } from "../i18n/index.ts";
import type { Option } from "../ui/Control.tsx";

type Named = Pick<Card, "gpu_index" | "gpu_name" | "gpu_uuid">;

/** What a request's `gpu` calls the card. The slices of one card share its index. */
export const gpuOf = ({ gpu_index, gpu_uuid }: Named) =>
  gpu_index === null || gpu_uuid.startsWith("MIG-") ? gpu_uuid : String(gpu_index);

export const cardName = ({ gpu_index, gpu_name, gpu_uuid }: Named) =>
  [gpu_index !== null && `GPU ${gpu_index}`, gpu_name ?? gpu_uuid].filter(Boolean).join(" · ");

/** The cards that a request may name. */
export function useCards(): Card[] {
  const { data } = useResource(api.devices, ({ gpu_found }) => (gpu_found ? 10_000 : undefined));
  return data?.devices.filter((card) => card.visible) ?? [];
}

export function cardOptions(cards: Card[]): Option[] {
  const named = cards.map((card): Option => [gpuOf(card), `${cardName(card)} · ${t().isFree(mib(card.available_mb))}`]);
  return cards.length > 0 ? [["any", t().anyCard], ...named] : [];
}
