/* What the fabric's files ask of each other. */
#pragma once

#include "simulator/fabric/fabric.h"

static inline uint32_t node_index(const struct fabric *fabric, const struct node *node)
{
	return (uint32_t)(node - fabric->nodes);
}

/* fabric.c */
void fabric_drop(struct fabric *fabric, struct frame *frame, enum drop_reason reason);
void fabric_receive(struct port *through, struct frame *frame);

/* port.c */
void port_init(struct port *port);
void port_wake(struct port *port);

/* nic.c, switch.c: what each kind of node has for its port */
bool nic_has_frames(const struct node *host);
struct frame *nic_take(struct fabric *fabric, struct node *host);
struct frame *switch_take(struct port *port);
void switch_forward(struct fabric *fabric, struct node *node, struct frame *frame);

/* routes.c */
struct port *route_to(struct fabric *fabric, const struct node *from, uint32_t host);
